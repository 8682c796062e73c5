import fc from 'fast-check';
import { expect, test } from 'vitest';
import { portablePlatform as platform } from '../src/support/platform.js';
import { anyText } from './support/values.js';

test('Latin-1 maps every byte to the character of that code', () => {
  const bytes = Uint8Array.from(Array(256).keys());
  expect(platform.readLatin1(bytes, 1, 256)).toBe(String.fromCharCode(...bytes.subarray(1)));
});

test('UTF-16 keeps every code unit, at an odd offset too', () => {
  fc.assert(
    fc.property(anyText, (text) => {
      const bytes = new Uint8Array(1 + 2 * text.length);
      platform.writeUtf16(text, bytes, 1);
      expect(platform.readUtf16(bytes, 1, bytes.length)).toBe(text);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test('the next turn comes after the end of the tick', async () => {
  const order = [];
  await new Promise((resolve) => {
    platform.nextTurn(() => resolve(order.push('turn')));
    platform.endOfTick(() => order.push('tick'));
    order.push('now');
  });
  expect(order).toEqual(['now', 'tick', 'turn']);
});
