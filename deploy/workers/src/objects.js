// The Durable Objects: they report events, store what Go says, and only then send.
import { DurableObject } from "cloudflare:workers";
import { decide, describe, frameBytes, variables } from "./engine.js";

class StoredObject extends DurableObject {
  #alarm;

  // Returns the reply to an event once its write is made. The runtime holds back
  // whatever is sent afterwards until the write is durable, and resets the
  // object if it is not. Any other failure ends the same way.
  commit(event, data, sockets) {
    try {
      const reply = decide(event, data, { list: (keys) => [...this.ctx.storage.kv.list(keys)], sockets });
      this.#write(reply.write);
      return reply;
    } catch (error) {
      console.error(error);
      this.ctx.abort(error.message);
    }
  }

  #write({ put, delete: range, alarm }) {
    const { storage } = this.ctx;
    if (!alarm) {
      storage.deleteAll();
    } else {
      storage.transactionSync(() => {
        for (const [key] of range ? [...storage.kv.list(range)] : []) storage.kv.delete(key);
        for (const [key, value] of Object.entries(put)) storage.kv.put(key, value);
      });
      if (alarm !== this.#alarm) storage.setAlarm(alarm);
    }
    this.#alarm = alarm;
  }

  // Returns the time of an alarm that has gone off.
  rung({ scheduledTime }) {
    this.#alarm = undefined;
    return Math.max(Date.now(), scheduledTime);
  }
}

/** The rate windows of one address, or the token nonces of one peer. */
export class Ledger extends StoredObject {
  visit(event) {
    return this.commit({ ...event, env: variables(this.env) }).answer;
  }

  alarm(info) {
    this.visit({ kind: "tidy", now: this.rung(info) });
  }
}

/** The sockets of one scope. One that has no attachment is on its way out. */
export class Room extends StoredObject {
  #instance = crypto.randomUUID();
  #sockets = new Map();

  constructor(ctx, env) {
    super(ctx, env);
    for (const socket of ctx.getWebSockets()) {
      const attachment = socket.deserializeAttachment();
      if (attachment) this.#sockets.set(attachment.id, socket);
    }
  }

  fetch(request) {
    const [client, socket] = Object.values(new WebSocketPair());
    const reply = this.#commit({ kind: "open", http: describe(request) });
    this.ctx.acceptWebSocket(socket);
    this.#sockets.set(reply.socket, socket);
    this.#carryOut(reply);
    return new Response(null, { status: 101, webSocket: client });
  }

  webSocketMessage(socket, frame) {
    const id = socket.deserializeAttachment()?.id;
    if (id) this.#carryOut(this.#commit({ kind: "message", socket: id }, frame.slice(0, frameBytes)));
  }

  webSocketClose(socket) {
    this.#ended(socket, 1000);
  }

  webSocketError(socket) {
    this.#ended(socket, 1002);
  }

  alarm(info) {
    this.#carryOut(this.#commit({ kind: "alarm", now: this.rung(info) }));
  }

  #ended(socket, status) {
    const id = socket.deserializeAttachment()?.id;
    if (!id) return;
    this.#close(id, socket, status, "");
    this.#carryOut(this.#commit({ kind: "close", socket: id }));
  }

  #commit(event, data) {
    const backlogs = {};
    for (const [id, socket] of this.#sockets) {
      if (socket.bufferedAmount > 0) backlogs[id] = socket.bufferedAmount;
    }
    const attachments = () =>
      Object.fromEntries([...this.#sockets].map(([id, socket]) => [id, socket.deserializeAttachment().traffic]));
    return this.commit({ ...event, instance: this.#instance, backlogs }, data, attachments);
  }

  #carryOut({ socket: subject, traffic, effects }) {
    if (traffic) this.#sockets.get(subject).serializeAttachment({ id: subject, traffic });
    for (const { socket: id, status, text } of effects) {
      const socket = this.#sockets.get(id);
      if (status) this.#close(id, socket, status, text);
      else if (socket.readyState === WebSocket.OPEN) socket.send(text);
    }
  }

  #close(id, socket, status, reason) {
    this.#sockets.delete(id);
    socket.serializeAttachment(null);
    socket.close(status, reason);
  }
}
