// An open room on plain links: the roster's first peer is the host, and offers to each other peer.

import { connect } from "./signaling.js";

const ROOM_ID = /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/;
const CHANNELS = { room: {}, state: { ordered: false, maxRetransmits: 0 } };
const MAX_BUFFERED_BYTES = 4 << 20;
// A browser notices within this time that the other end of a link has gone.
const NOTICE_MS = 15_000;

// enterRoom joins the room with this id, or hosts a new one if id is empty. It
// calls on.joined(peer), on.message(peer, label, text), on.left(peer) and on.failed(error).
export async function enterRoom(server, id, on) {
  const hosting = id === "";
  if (!hosting && !ROOM_ID.test(id)) throw new Error("That is not a room id, which is a version 4 UUID.");
  id ||= crypto.randomUUID?.();
  const links = new Map();

  function drop(peer, link = links.get(peer)) {
    if (!link || links.get(peer) !== link) return;
    links.delete(peer);
    link.connection.close();
    if (link.open) on.left(peer);
  }

  // A peer that has just registered again, and whose link then ends, has restarted.
  const returned = link => performance.now() - link.returnedAt < NOTICE_MS;

  function lose(peer, link) {
    if (links.get(peer) === link && returned(link)) offer(peer).catch(console.warn);
    else drop(peer, link);
  }

  function newLink(peer) {
    drop(peer);
    const connection = new RTCPeerConnection({ iceServers: signaling.iceServers });
    const link = { connection, channels: {}, open: false, returnedAt: -Infinity };
    links.set(peer, link);
    connection.onicecandidate = ({ candidate }) => {
      if (candidate?.candidate) signaling.send(peer, { type: "ice-candidate", candidate: candidate.toJSON() });
    };
    connection.onconnectionstatechange = () => {
      const state = connection.connectionState;
      if (state === "failed" || state === "disconnected" && returned(link)) lose(peer, link);
    };
    connection.ondatachannel = ({ channel }) => adopt(peer, link, channel);
    return link;
  }

  function adopt(peer, link, channel) {
    if (!Object.hasOwn(CHANNELS, channel.label)) return;
    link.channels[channel.label] = channel;
    channel.binaryType = "arraybuffer";
    channel.onmessage = ({ data }) => on.message(peer, channel.label, typeof data === "string" ? data : new TextDecoder().decode(data));
    if (channel.label === "room") {
      channel.onopen = () => { link.open = true; on.joined(peer); };
      channel.onclose = () => lose(peer, link);
    }
  }

  async function describe(peer, { connection }) {
    await connection.setLocalDescription();
    const { type, sdp } = connection.localDescription;
    signaling.send(peer, { type: `sdp-${type}`, sdp });
  }

  async function offer(peer) {
    const link = newLink(peer);
    for (const [label, options] of Object.entries(CHANNELS)) adopt(peer, link, link.connection.createDataChannel(label, options));
    await describe(peer, link);
  }

  const connecting = connect(server, `room:${id}`, {
    async peerJoined(peer) {
      await connecting;
      if (!hosting) return;
      const link = links.get(peer);
      if (link?.open && link.connection.connectionState === "connected") link.returnedAt = performance.now();
      else await offer(peer);
    },
    // A link outlives its peer's socket.
    peerLeft(peer) {
      const link = links.get(peer);
      if (link?.open) link.returnedAt = -Infinity;
      else drop(peer);
    },
    async signal(peer, message) {
      await connecting;
      let link = links.get(peer);
      if (message.type === "ice-candidate" && link?.connection.remoteDescription) {
        await link.connection.addIceCandidate(message.candidate);
      } else if (hosting && message.type === "sdp-answer") {
        await link?.connection.setRemoteDescription({ type: "answer", sdp: message.sdp });
      } else if (!hosting && message.type === "sdp-offer" && peer === signaling.roster[0]) {
        // An offer with the same session id restarts ICE, and another begins a new link.
        const session = message.sdp.match(/^o=\S+ (\d+)/m)[1];
        if (link?.session !== session) link = Object.assign(newLink(peer), { session });
        await link.connection.setRemoteDescription({ type: "offer", sdp: message.sdp });
        await describe(peer, link);
      }
    },
    closed: on.failed,
  });
  const signaling = await connecting;
  if (!hosting && signaling.roster[0] === signaling.self) {
    signaling.close();
    throw new Error("Nobody hosts that room on this server.");
  }

  return {
    id,
    // send gives text to every linked peer. On "room" it throws if one cannot take it, and then sends to none.
    send(label, text) {
      const bytes = new TextEncoder().encode(text);
      const open = [...links.values()].filter(link => link.channels[label]?.readyState === "open");
      const able = open.filter(link => bytes.length <= link.connection.sctp.maxMessageSize && link.channels[label].bufferedAmount < MAX_BUFFERED_BYTES);
      if (label === "room" && open.length === 0) throw new Error("Not sent: nobody is here.");
      if (label === "room" && able.length < open.length) throw new Error("Not sent: the message is too large, or a peer is too slow.");
      for (const link of able) link.channels[label].send(bytes);
    },
  };
}
