import { recordsOfMessage } from '@ragtier/core/backend';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { readMessages } from '../../packages/browser/src/feed/messages.js';
import { decodeChange } from '../../packages/core/src/changes/change.js';
import { listen } from '../support/feed-server.js';

const RUNS = { seed: 11, numRuns: 500 };
const token = fc.stringMatching(/^[\w.-]{1,40}$/);
const change = fc.oneof(
  fc.tuple(fc.constantFrom('clear', 'wipe', 'expireAll')),
  fc.tuple(fc.constantFrom('added', 'updated', 'removed', 'cited'), fc.array(fc.maxSafeNat())),
);
const message = fc.record({
  version: fc.constant(1),
  series: token,
  cursor: token,
  lag: fc.nat(),
  changes: fc.array(change, { maxLength: 4 }),
  completeFor: fc.integer(),
});
const messages = fc.array(message, { minLength: 1, maxLength: 4 });

const bytesOf = (sent: unknown[], end = '\n') =>
  Buffer.from(sent.map((one) => `: é${end}data: ${JSON.stringify(one)}${end}${end}`).join(''));

const responseOf = (chunks: Iterable<Uint8Array>) =>
  new Response(ReadableStream.from(chunks), { headers: { 'content-type': 'text/event-stream' } });

async function receive(...chunks: Uint8Array[]) {
  const heard = listen(responseOf(chunks));
  return { ended: await heard.ended, messages: heard.messages };
}

/** Whatever is let through must reach the log as a change that the cache understands. */
function expectSound(received) {
  for (const one of received) {
    expect(one.cursor).toMatch(/^[\w.-]+$/);
    for (const { kind, at, lag = 0, documents = [] } of recordsOfMessage(one, 5).map(decodeChange)) {
      expect(['added', 'updated', 'removed', 'clear', 'expireAll']).toContain(kind);
      expect([at, typeof lag, documents.every(Number.isSafeInteger)]).toEqual([5, 'number', true]);
    }
  }
}

it('reads the same messages wherever the bytes are split', () =>
  fc.assert(
    fc.asyncProperty(messages, fc.array(fc.nat()), fc.constantFrom('\n', '\r\n'), async (sent, cuts, end) => {
      const bytes = bytesOf(sent, end);
      const starts = [0, ...cuts.map((cut) => cut % bytes.length).sort((a, b) => a - b)];
      const chunks = starts.map((start, i) => bytes.subarray(start, starts[i + 1]));
      expect(await receive(...chunks)).toEqual({ ended: 'cleanly', messages: sent });
    }),
    RUNS,
  ));

it('gives only whole messages, in order, from a stream that is cut short', () =>
  fc.assert(
    fc.asyncProperty(messages, fc.nat(), async (sent, cut) => {
      const bytes = bytesOf(sent);
      const kept = bytes.subarray(0, cut % bytes.length);
      expect((await receive(kept)).messages).toEqual(sent.slice(0, String(kept).split('\n\n').length - 1));
    }),
    RUNS,
  ));

it('lets nothing unsound through when bytes are overwritten', () =>
  fc.assert(
    fc.asyncProperty(messages, fc.nat(), fc.uint8Array({ maxLength: 3 }), async (sent, at, noise) => {
      const bytes = bytesOf(sent);
      Buffer.from(noise).copy(bytes, at % bytes.length);
      expectSound((await receive(bytes)).messages);
    }),
    RUNS,
  ));

it('lets nothing unsound through when a field holds something else', () => {
  const field = fc.constantFrom('version', 'series', 'cursor', 'lag', 'changes', 'afresh', 'completeFor');
  const oddChanges = fc.tuple(fc.tuple(fc.constantFrom('updated', 'clear', 'set'), fc.array(fc.jsonValue())));
  return fc.assert(
    fc.asyncProperty(message, field, fc.oneof(fc.jsonValue(), oddChanges), async (sent, name, value) => {
      expectSound((await receive(bytesOf([{ ...sent, [name]: value }]))).messages);
    }),
    RUNS,
  );
});

it('stops at a message that it does not understand, rather than skip it', async () => {
  const [good] = fc.sample(message, { seed: 1, numRuns: 1 });
  for (const bad of [{ ...good, version: 2 }, { ...good, changes: [['renamed', [1]]] }, null]) {
    const heard = await receive(bytesOf([good]), bytesOf([bad]), bytesOf([good]));
    expect(heard).toEqual({ ended: 'abruptly', messages: [good] });
  }
});

it.each(['x', 'data: x\n'])('gives up on an endless message of %j', async (text) => {
  function* endless() {
    yield Buffer.from('data: ');
    for (;;) yield Buffer.from(text.repeat(50_000));
  }
  await expect(readMessages(responseOf(endless())).next()).rejects.toMatchObject({
    type: 'max-buffer-size-exceeded',
  });
});

it('says so when the URL serves a page instead', async () => {
  const page = new Response('<!doctype html>', { headers: { 'content-type': 'text/html' } });
  await expect(readMessages(page).next()).rejects.toThrow('Is changeFeed() mounted at that URL?');
});
