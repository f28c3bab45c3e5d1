// Signaling v1, as docs/protocol.md describes it: an identity, and one socket in one scope.

const FRESH_MS = 30_000;
const BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";

const utf8 = text => new TextEncoder().encode(text);
const toHex = bytes => Array.from(new Uint8Array(bytes), byte => byte.toString(16).padStart(2, "0")).join("");
const fromHex = hex => Uint8Array.from(hex.match(/../g), pair => parseInt(pair, 16));
const newNonce = () => toHex(crypto.getRandomValues(new Uint8Array(16)));

// A peer id is "z" and, in base 58, the bytes 0xed 0x01 and the public key.
function peerIdOf(publicKey) {
  let text = "";
  for (let n = BigInt("0xed01" + toHex(publicKey)); n > 0n; n /= 58n) text = BASE58[n % 58n] + text;
  return "z" + text;
}

function publicKeyOf(peerId) {
  const n = [...peerId.slice(1)].reduce((sum, digit) => sum * 58n + BigInt(BASE58.indexOf(digit)), 0n);
  return crypto.subtle.importKey("raw", fromHex(n.toString(16).slice(4)), "Ed25519", false, ["verify"]);
}

// cbor encodes what the protocol signs as DAG-CBOR: null, whole numbers, bytes, text and maps.
function cbor(value) {
  const head = (major, n) => {
    if (n < 24) return [major << 5 | n];
    const size = [1, 2, 4, 8].findIndex(bytes => n < 256 ** bytes);
    return [major << 5 | 24 + size, ...fromHex(n.toString(16).padStart(2 << size, "0"))];
  };
  if (value === null) return [0xf6];
  if (typeof value === "number") return head(0, value);
  if (value instanceof Uint8Array) return [...head(2, value.length), ...value];
  if (typeof value === "string") return [...head(3, utf8(value).length), ...utf8(value)];
  const keys = Object.keys(value).sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
  return [...head(5, keys.length), ...keys.flatMap(key => [...cbor(key), ...cbor(value[key])])];
}

const digest = value => crypto.subtle.digest("SHA-256", Uint8Array.from(cbor(value)));

// envelope returns the map that a signal's signature covers. A candidate's absent keys count as null.
function envelope({ type, scope, target, message, timestamp, nonceHex, signer }) {
  if (message.candidate) {
    const { candidate, sdpMid = null, sdpMLineIndex = null, usernameFragment = null } = message.candidate;
    message = { type: message.type, candidate: { candidate, sdpMid, sdpMLineIndex, usernameFragment } };
  }
  return { nonce: fromHex(nonceHex), payload: { type, scope, target, message }, signer, timestamp };
}

// connect registers a fresh identity in scope, and resolves once the roster has
// come. It then calls on.peerJoined, on.peerLeft, on.signal and on.closed, one at a time.
export async function connect(server, scope, on) {
  if (!crypto.subtle) throw new Error("Serve this page over https or from localhost: signing needs WebCrypto.");
  const url = URL.parse(server.replace(/^http/i, "ws"));
  if (!url?.protocol.startsWith("ws")) throw new Error("Write the server as wss://host or ws://localhost:port.");
  const keys = await crypto.subtle.generateKey("Ed25519", false, ["sign", "verify"]);
  const self = peerIdOf(await crypto.subtle.exportKey("raw", keys.publicKey));
  const sign = async value => toHex(await crypto.subtle.sign("Ed25519", keys.privateKey, await digest(value)));

  async function prove(room) {
    const proof = { timestamp: Date.now(), nonce: newNonce() };
    const signatureHex = await sign({ type: "signaling-register", peerId: self, room, ...proof });
    return { peerId: self, proof: { ...proof, signatureHex } };
  }

  // A server without TURN answers 404, and direct paths remain.
  const iceServers = await fetch(`${url.origin.replace("ws", "http")}/turn-token`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(await prove("/turn-token")),
    signal: AbortSignal.timeout(5000),
  }).then(response => response.json()).then(token => token.urls ? [token] : [], () => []);

  // The server has checked each signal, but it is not trusted.
  const seen = new Set();
  async function genuine(signal) {
    const id = signal.signer + signal.nonceHex;
    if (signal.scope !== scope || signal.target !== self || !(Math.abs(Date.now() - signal.timestamp) <= FRESH_MS) || seen.has(id)) return false;
    const key = await publicKeyOf(signal.signer);
    if (!await crypto.subtle.verify("Ed25519", key, fromHex(signal.signatureHex), await digest(envelope(signal)))) return false;
    seen.add(id);
    setTimeout(() => seen.delete(id), 2 * FRESH_MS);
    return true;
  }

  const register = JSON.stringify({ type: "register", sender: self, payload: await prove(scope) });
  const socket = new WebSocket(new URL(`/ws?room=${scope}`, url));
  const roster = Promise.withResolvers();
  // Signing and verifying are asynchronous, so queues keep the frames in order.
  let incoming = Promise.resolve(), outgoing = Promise.resolve();

  async function receive(data) {
    const frame = JSON.parse(data);
    if (frame.type === "room-state") roster.resolve(frame.payload.peers);
    if (frame.type === "peer-joined") await on.peerJoined(frame.payload.peerId);
    if (frame.type === "peer-left") await on.peerLeft(frame.payload.peerId);
    if (frame.type === "signal-v1" && await genuine(frame)) await on.signal(frame.signer, frame.message);
  }

  socket.onopen = () => socket.send(register);
  socket.onmessage = ({ data }) => incoming = incoming.then(() => receive(data)).catch(console.warn);
  socket.onclose = ({ reason }) => {
    const error = new Error(reason ? `The server closed the socket: ${reason}.` : "The server is unreachable.");
    roster.reject(error);
    on.closed(error);
  };

  return {
    self,
    iceServers,
    roster: await roster.promise,
    send(target, message) {
      const signal = { type: "signal-v1", scope, target, message, timestamp: Date.now(), nonceHex: newNonce(), signer: self };
      outgoing = outgoing.then(async () => socket.send(JSON.stringify({ ...signal, signatureHex: await sign(envelope(signal)) })));
    },
    close() {
      socket.onclose = null;
      socket.close();
    },
  };
}
