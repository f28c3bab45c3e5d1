// A js-libp2p node that hosts one room. It builds and verifies Signaling v1's
// envelopes with nothing from roomlink, and reports them as lines of JSON.
//
//   node peer.js BOOTSTRAP-MULTIADDR ROOT ROOM-ID
//
// It answers each offer with an answer and a candidate, and closes its room
// when a presence is withdrawn. It exits at the end of standard input.

import { createHash, randomBytes } from 'node:crypto'
import { gossipsub } from '@chainsafe/libp2p-gossipsub'
import { noise } from '@chainsafe/libp2p-noise'
import { yamux } from '@chainsafe/libp2p-yamux'
import * as dagCBOR from '@ipld/dag-cbor'
import { generateKeyPair, publicKeyFromRaw } from '@libp2p/crypto/keys'
import { identify } from '@libp2p/identify'
import { webSockets } from '@libp2p/websockets'
import { multiaddr } from '@multiformats/multiaddr'
import { createLibp2p } from 'libp2p'
import { base58btc } from 'multiformats/bases/base58'

// js-libp2p uses this, and Node 20 lacks it.
Promise.withResolvers ??= () => {
  const parts = {}
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }))
  return parts
}

const [bootstrap, root, roomId] = process.argv.slice(2)
const scope = `room:${roomId}`
const roomsTopic = `${root}/rooms/v1`
const scopeTopic = `${root}/signaling/v1/${scope}`

const peerIdOf = (publicKey) => base58btc.encode(Uint8Array.of(0xed, 0x01, ...publicKey.raw))
const digestOf = (fields) => createHash('sha256').update(dagCBOR.encode(fields)).digest()
const report = (line) => console.log(JSON.stringify(line))

const privateKey = await generateKeyPair('Ed25519')
const self = peerIdOf(privateKey.publicKey)
const node = await createLibp2p({
  privateKey,
  transports: [webSockets()],
  connectionEncrypters: [noise()],
  streamMuxers: [yamux()],
  services: { identify: identify(), pubsub: gossipsub() }
})
const { pubsub } = node.services

async function publish (topic, payload) {
  const fields = { nonce: randomBytes(16), payload, signer: self, timestamp: Date.now() }
  const signature = await privateKey.sign(digestOf(fields))
  await pubsub.publish(topic, dagCBOR.encode({ ...fields, signature }))
}

const signal = (target, message) => publish(scopeTopic, { type: 'signal-v1', scope, target, message })

pubsub.addEventListener('message', async ({ detail: { topic, from, data } }) => {
  const { signature, ...fields } = dagCBOR.decode(data)
  const { signer, timestamp, payload } = fields
  const key = publicKeyFromRaw(base58btc.decode(signer).slice(2))
  const verified = peerIdOf(from.publicKey) === signer &&
    Math.abs(Date.now() - timestamp) <= 30_000 &&
    await key.verify(digestOf(fields), signature)
  report({ event: 'message', topic, signer, verified, payload })

  if (payload.message?.type === 'sdp-offer') {
    await signal(signer, { type: 'sdp-answer', sdp: `answer to ${payload.message.sdp}` })
    // Its optional keys are left out, as JavaScript clients do.
    await signal(signer, { type: 'ice-candidate', candidate: { candidate: 'from js' } })
  } else if (payload.type === 'room-presence-left') {
    await publish(roomsTopic, { type: 'room-close', roomId, reason: 'race-over' })
  }
})

process.stdin.on('end', () => process.exit(0)).resume()

// Both meshes must form, or the bootstrap node would forward nothing yet.
const meshed = new Promise((resolve) => pubsub.addEventListener('gossipsub:heartbeat', () => {
  if ([roomsTopic, scopeTopic].every((topic) => pubsub.getMeshPeers(topic).length > 0)) resolve()
}))
pubsub.subscribe(roomsTopic)
pubsub.subscribe(scopeTopic)
await node.dial(multiaddr(bootstrap))
await meshed

await publish(roomsTopic, {
  type: 'room-announce',
  roomId,
  hostPeerId: self,
  signalingEndpoint: null,
  gossipSignaling: true,
  clientVersion: '1.0.0',
  trackId: 'js-track',
  playerCount: 1,
  maxPlayers: 8,
  visibility: 'public',
  quickMatchEnabled: true,
  participantPasswordRequired: false,
  state: 'waiting',
  ratingAnchorX1000: 25000,
  startsAt: 0,
  ttl: 120_000,
  unknownToRoomlink: [0.5, { nested: null }]
})
report({ event: 'ready', signer: self })
