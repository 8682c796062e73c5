/**
 * A whole number below 2^53 that stands for a text. Stored formats depend on it: never change it.
 * Two texts that share a fingerprint invalidate each other's entries, which costs hits and nothing else.
 */
export function fingerprint(text: string): number {
  let low = 0x243f6a88 ^ text.length;
  let high = 0x13198a2e;
  for (let i = 0; i < text.length; i++) {
    const unit = text.charCodeAt(i);
    low = Math.imul(low ^ unit, 0x9e3779b1);
    low ^= low >>> 15;
    high = Math.imul(high ^ unit ^ low, 0x85ebca6b);
    high ^= high >>> 13;
  }
  low = Math.imul(low ^ high, 0xc2b2ae35);
  low ^= low >>> 16;
  high = Math.imul(high ^ low, 0x27d4eb2f);
  return (high >>> 11) * 2 ** 32 + (low >>> 0);
}
