/** A sketch has 256 bits, in 32-bit words. */
export const SKETCH_WORDS = 8;
export const SKETCH_BITS = 32 * SKETCH_WORDS;

/**
 * Writes on which side of 256 planes through `center` the vector lies, so that near vectors differ in few bits.
 * Two rounds of sign flips and a Hadamard transform stand in for random planes, at a tenth of the cost.
 */
export function writeSketch(vector: Float32Array, center: Float32Array, into: Int32Array, at: number): void {
  const values = new Float32Array(Math.max(SKETCH_BITS, 2 ** Math.ceil(Math.log2(vector.length))));
  for (let i = 0; i < vector.length; i++) values[i] = (vector[i] as number) - (center[i] as number);
  for (let round = 0, random = 1; round < 2; round++) {
    for (let i = 0; i < values.length; i++) {
      random = (Math.imul(random, 1664525) + 1013904223) | 0;
      values[i] = (values[i] as number) * ((random >> 31) | 1);
    }
    hadamard(values);
  }
  for (let word = 0; word < SKETCH_WORDS; word++) {
    let bits = 0;
    for (let i = 32 * word; i < 32 * word + 32; i++) bits = (bits << 1) | Number((values[i] as number) > 0);
    into[at + word] = bits;
  }
}

function hadamard(values: Float32Array): void {
  for (let span = 1; span < values.length; span *= 2) {
    for (let start = 0; start < values.length; start += 2 * span) {
      for (let i = start; i < start + span; i++) {
        const a = values[i] as number;
        const b = values[i + span] as number;
        values[i] = a + b;
        values[i + span] = a - b;
      }
    }
  }
}

/** In how many bits `sketch` differs from the one that starts `at` in `all`. */
export function sketchDistance(sketch: Int32Array, all: Int32Array, at: number): number {
  let distance = 0;
  for (let word = 0; word < SKETCH_WORDS; word++) {
    let bits = (sketch[word] as number) ^ (all[at + word] as number);
    bits = (bits - ((bits >>> 1) & 0x55555555)) | 0;
    bits = (bits & 0x33333333) + ((bits >>> 2) & 0x33333333);
    distance += Math.imul((bits + (bits >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
  }
  return distance;
}
