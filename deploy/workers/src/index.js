// The Worker: it asks Go what to do with a request, and does that.
import { bodyBytes, decide, describe, variables } from "./engine.js";

export { Ledger, Room } from "./objects.js";

export default {
  async fetch(request, env) {
    const body = await readBody(request);
    let plan;
    try {
      plan = decide({ kind: "request", http: describe(request), env: variables(env) }, body);
    } catch (wrongSetting) {
      console.error(wrongSetting);
      return respond({ status: 500, body: wrongSetting.message });
    }
    const answer = await follow(plan, request, env).catch((failedObject) => {
      console.error(failedObject);
      return plan.fallback;
    });
    return respond(answer, plan.headers);
  },
};

async function follow(plan, request, env) {
  for (const { ledger, event } of plan.visits) {
    const answer = await env.LEDGERS.getByName(ledger).visit(event);
    if (answer) return answer;
  }
  if (plan.answer) return plan.answer;
  if (plan.room) {
    const { status, webSocket } = await env.ROOMS.getByName(plan.room).fetch(request);
    return { status, webSocket };
  }
  const [webSocket, socket] = Object.values(new WebSocketPair());
  socket.accept();
  for (const { status, text } of plan.effects) socket.close(status, text);
  return { status: 101, webSocket };
}

// A client with a wrong clock corrects its timestamps by Date.
function respond({ status, headers, body, webSocket }, common) {
  return new Response(body, { status, webSocket, headers: { Date: new Date().toUTCString(), ...common, ...headers } });
}

async function readBody(request) {
  const chunks = [];
  let size = 0;
  for await (const chunk of request.body ?? []) {
    chunks.push(chunk);
    if ((size += chunk.length) >= bodyBytes) break;
  }
  return new Blob(chunks).slice(0, bodyBytes).arrayBuffer();
}
