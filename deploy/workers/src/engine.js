// Runs server.wasm, which makes every decision. Package server/internal/durable
// defines the events and replies.
import module from "./server.wasm";

const encoder = new TextEncoder();
const decoder = new TextDecoder();
const BAD_FILE = 8;

let go; // The instance's exports.
let input, prepared, output; // Of the call in progress.
let starting;
let nanoseconds = 0n;

const bytes = (at, size) => new Uint8Array(go.memory.buffer, at, size);
const view = () => new DataView(go.memory.buffer);
const text = (at, size) => decoder.decode(bytes(at, size));

function zeroAt(...places) {
  for (const at of places) view().setUint32(at, 0, true);
  return 0;
}

// The little of WASI that Go's runtime needs. There are no files.
const system = {
  args_sizes_get: zeroAt,
  environ_sizes_get: zeroAt,
  args_get: () => 0,
  environ_get: () => 0,
  sched_yield: () => 0,
  poll_oneoff: (_subscriptions, _events, _count, fired) => zeroAt(fired),
  // Only Go's scheduler reads this, and needs it to move. The platform's clock
  // stands still while code runs, so events bring their own time.
  clock_time_get(_clock, _precision, at) {
    view().setBigUint64(at, (nanoseconds += 10_000n), true);
    return 0;
  },
  // A Worker has no crypto while it starts. Go then wants only seeds for its hash tables.
  random_get(at, size) {
    if (starting) bytes(at, size).set(Array.from({ length: size }, () => Math.random() * 256));
    else crypto.getRandomValues(bytes(at, size));
    return 0;
  },
  // Go writes only its panics, one buffer at a time.
  fd_write(_file, buffers, _count, written) {
    const size = view().getUint32(buffers + 4, true);
    output.panic += text(view().getUint32(buffers, true), size);
    view().setUint32(written, size, true);
    return 0;
  },
  proc_exit() {
    throw new Error(output.panic);
  },
};

function prepare(data) {
  prepared = typeof data === "string" ? encoder.encode(data) : new Uint8Array(data);
  return prepared.length;
}

const imports = {
  wasi_snapshot_preview1: new Proxy(system, { get: (calls, name) => calls[name] ?? (() => BAD_FILE) }),
  adapter: {
    event: () => prepare(JSON.stringify({ now: Date.now(), ...input.event })),
    data: () => prepare(input.data),
    list: (at, size) => prepare(JSON.stringify(input.store.list(JSON.parse(text(at, size))))),
    sockets: () => prepare(JSON.stringify(input.store.sockets())),
    copy: (at) => bytes(at, prepared.length).set(prepared),
    reply: (at, size) => (output.reply = JSON.parse(text(at, size))),
    fail: (at, size) => (output.failure = text(at, size)),
  },
};

function start() {
  [starting, output] = [true, { panic: "" }];
  go = new WebAssembly.Instance(module, imports).exports;
  go._initialize();
  starting = false;
}

start();

export const frameBytes = go.frameBytes();
export const bodyBytes = go.bodyBytes();

/** Returns the reply to an event. Data is a string or an ArrayBuffer, and only objects have a store. */
export function decide(event, data = "", store) {
  [input, output] = [{ event, data, store }, { panic: "" }];
  try {
    go.handle();
  } catch (cause) {
    const { panic } = output;
    start(); // The isolate's other rooms reload from storage.
    throw panic ? new Error(panic) : cause;
  }
  if (output.failure) throw new Error(output.failure);
  return output.reply;
}

/** Returns the Worker's variables as text, which is how Go reads them. */
export function variables(env) {
  const names = ["RATE_LIMIT_PER_MIN", "TURN_SHARED_SECRET", "TURN_URLS"];
  return Object.fromEntries(names.map((name) => [name, String(env[name] ?? "")]));
}

/** Returns what Go needs to know of a request. */
export function describe(request) {
  const url = new URL(request.url);
  return {
    method: request.method,
    path: url.pathname,
    room: url.searchParams.get("room"),
    upgrade: request.headers.get("Upgrade"),
    origin: request.headers.get("Origin"),
    early: request.headers.get("Roomlink-Early"),
    // Cloudflare overwrites this header. A client can write any of the others.
    address: request.headers.get("CF-Connecting-IP"),
  };
}
