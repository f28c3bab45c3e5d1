// Does the work of three of the benchmark's scenarios on node-datachannel, and
// prints one figure. Both ends are in this process, bound to loopback, and signal
// each other by function call.
import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { PeerConnection } from 'node-datachannel'

const bufferHigh = 1 << 20
const greeting = Buffer.from('hello')
// A connection or channel closes when it is collected.
const kept = []

function expect (got, want) {
  if (!want.equals(got)) throw new Error('a message came damaged or out of order')
}

// link resolves with the two ends of a reliable channel, once the greeting has
// been there and back. Like the other sides, it also has an unreliable channel.
function link () {
  const [host, joiner] = ['host', 'joiner'].map(name => new PeerConnection(name, { iceServers: [], bindAddress: '127.0.0.1' }))
  for (const [from, to] of [[host, joiner], [joiner, host]]) {
    from.onLocalDescription((sdp, type) => to.setRemoteDescription(sdp, type))
    from.onLocalCandidate((candidate, mid) => to.addRemoteCandidate(candidate, mid))
  }
  return new Promise(resolve => {
    joiner.onDataChannel(sender => {
      kept.push(sender)
      if (sender.getLabel() !== 'room') return
      sender.onMessage(echo => {
        expect(echo, greeting)
        resolve({ sender, receiver })
      })
      sender.sendMessageBinary(greeting)
    })
    const receiver = host.createDataChannel('room')
    receiver.onMessage(message => receiver.sendMessageBinary(message))
    kept.push(host, joiner, receiver, host.createDataChannel('state', { unordered: true, maxRetransmits: 0 }))
  })
}

// join returns the median milliseconds to the first echo. A join takes a second
// longer whenever the library starts DTLS at one end before the other listens.
async function join (count) {
  const times = []
  for (let i = 0; i < count; i++) {
    await sleep(20)
    const began = performance.now()
    await link()
    times.push(performance.now() - began)
  }
  return times.sort((a, b) => a - b)[count >> 1]
}

// rate returns the messages a second of a flood, after a shorter one to warm up.
async function rate (bytes, milliseconds) {
  const { sender, receiver } = await link()
  const outgoing = randomBytes(bytes)
  const want = Buffer.from(outgoing)
  let sent = 0
  let received = 0
  let caughtUp = () => {}
  let drained = () => {}
  receiver.onMessage(message => {
    want.writeUInt32LE(received++)
    expect(message, want)
    if (received === sent) caughtUp()
  })
  sender.setBufferedAmountLowThreshold(bufferHigh / 2)
  sender.onBufferedAmountLow(() => drained())

  async function flood (span) {
    const began = performance.now()
    const first = sent
    do {
      for (let i = 0; i < 64; i++) {
        outgoing.writeUInt32LE(sent++)
        sender.sendMessageBinary(outgoing)
      }
      // The receiver shares this thread, so it needs a turn in any case.
      await new Promise(resolve => sender.bufferedAmount() > bufferHigh ? (drained = resolve) : setImmediate(resolve))
    } while (performance.now() - began < span)
    if (received < sent) await new Promise(resolve => { caughtUp = resolve })
    return (sent - first) * 1000 / (performance.now() - began)
  }
  await flood(milliseconds / 4)
  return flood(milliseconds)
}

// memory returns the growth in resident bytes per link end. A first link, which
// starts the library's threads, is left out.
async function memory (links) {
  async function resident () {
    await sleep(500)
    globalThis.gc()
    return process.memoryUsage.rss()
  }
  await link()
  const before = await resident()
  await Promise.all(Array.from({ length: links }, link))
  return (await resident() - before) / (2 * links)
}

const [name, ...parameters] = process.argv.slice(2)
const figure = await { join, rate, memory }[name](...parameters.map(Number))
process.stdout.write(`${figure}\n`, () => process.exit())
