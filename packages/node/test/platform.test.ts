import { runInNewContext } from 'node:vm';
import { portablePlatform } from '@ragtier/core/backend';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { writeParams } from '../../core/src/entry/key-text.js';
import { decodeValue, encodeValue } from '../../core/src/entry/value/index.js';
import { anyText, anyValue, spellOut } from '../../core/test/support/values.js';
import { nodePlatform } from '../src/platform.js';

const seeded = { seed: 1, numRuns: 500 };

test('both platforms give the same hashes and checksums', () => {
  fc.assert(
    fc.property(anyText, fc.uint8Array(), fc.nat(2 ** 32 - 1), (text, bytes, seed) => {
      expect(nodePlatform.sha256(text)).toBe(portablePlatform.sha256(text));
      expect(nodePlatform.crc32(bytes, seed)).toBe(portablePlatform.crc32(bytes, seed));
    }),
    seeded,
  );
});

test('both platforms write the same bytes, and Node reads them from any kind of view', () => {
  fc.assert(
    fc.property(anyValue, (value) => {
      const bytes = encodeValue(value, nodePlatform);
      expect(bytes.buffer.byteLength).toBe(bytes.length);
      expect([...bytes]).toEqual([...encodeValue(value, portablePlatform)]);
      for (const view of [Buffer.from([0, ...bytes]), Uint8Array.from([0, 0, ...bytes]).subarray(1)]) {
        const decoded = decodeValue(view, 1, nodePlatform);
        view.fill(0);
        expect(spellOut(decoded)).toBe(spellOut(value));
      }
    }),
    seeded,
  );
});

test('a Buffer comes back as a Uint8Array, without the rest of its pool', () => {
  const decoded = decodeValue(encodeValue(Buffer.from('ab'), nodePlatform), 0, nodePlatform);
  expect(decoded).toStrictEqual(Uint8Array.of(97, 98));
  expect(decoded.buffer.byteLength).toBe(2);
});

test('objects from a sandbox, such as a test runner makes, count as their own kind', () => {
  const foreign = runInNewContext('[{}, new Map([[1, new Date(2)]]), new Set([3]), Float32Array.of(4)]');
  const local = [{}, new Map([[1, new Date(2)]]), new Set([3]), Float32Array.of(4)];
  expect(encodeValue(foreign, nodePlatform)).toEqual(encodeValue(local, nodePlatform));
  expect(writeParams(foreign)).toBe(writeParams(local));
});

test('the portable next turn leaves nothing that keeps the process alive', async () => {
  const ports = () => process.getActiveResourcesInfo().filter((kind) => kind === 'MessagePort').length;
  const before = ports();
  await new Promise(portablePlatform.nextTurn);
  await vi.waitFor(() => expect(ports()).toBe(before));
});

test('a text decoder that has worn out, as Safari’s do, is replaced', () => {
  const read = () => [
    portablePlatform.readLatin1(Uint8Array.of(97, 0x80), 0, 2),
    portablePlatform.readUtf16(Uint8Array.of(0xff, 0xfe, 97, 0), 0, 4),
  ];
  const decode = vi.spyOn(TextDecoder.prototype, 'decode');
  onTestFinished(() => decode.mockRestore());
  read();
  for (const decoder of decode.mock.contexts as TextDecoder[]) {
    decoder.decode = () => {
      throw new RangeError('Bad value');
    };
  }
  expect(read()).toEqual(['a\x80', '\ufeffa']);
});
