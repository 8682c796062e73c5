import { dot } from '../../entry/vectors.js';
import { SKETCH_BITS, SKETCH_WORDS, sketchDistance, writeSketch } from './sketch.js';

export interface Neighbour<Item> {
  readonly item: Item;
  readonly cosine: number;
}

/** This many are compared in full. */
const SHORTLIST = 32;
/** Past this size the center stays where it is: moving it means sketching everything again. */
const LAST_CENTERING = 512;

/** Finds the items whose unit vectors are nearest to one. It may miss some, which costs hits and nothing else. */
export class Neighbours<Item extends { readonly vector: Float32Array }> {
  readonly #items: Item[] = [];
  readonly #places = new Map<Item, number>();
  #sketches = new Int32Array(0);
  /** Real embeddings crowd into a narrow cone, which few planes through the origin would cut. */
  #center: Float32Array | undefined;

  get size(): number {
    return this.#items.length;
  }

  add(item: Item): void {
    const place = this.#items.push(item) - 1;
    this.#places.set(item, place);
    if (place >= SHORTLIST && place * SKETCH_WORDS >= this.#sketches.length) this.#grow();
    if (this.#center) writeSketch(item.vector, this.#center, this.#sketches, place * SKETCH_WORDS);
  }

  delete(item: Item): void {
    const place = this.#places.get(item);
    if (place === undefined) return;
    const last = this.#items.pop() as Item;
    this.#places.delete(item);
    if (last === item) return;
    this.#items[place] = last;
    this.#places.set(last, place);
    const end = this.size * SKETCH_WORDS;
    this.#sketches.copyWithin(place * SKETCH_WORDS, end, end + SKETCH_WORDS);
  }

  /** Nearest first. */
  near(vector: Float32Array): Neighbour<Item>[] {
    return this.#shortlist(vector)
      .map((item) => ({ item, cosine: dot(vector, item.vector) }))
      .sort((a, b) => b.cosine - a.cosine);
  }

  #shortlist(vector: Float32Array): Item[] {
    const { size } = this;
    if (!this.#center || size <= SHORTLIST) return this.#items;
    const sketch = new Int32Array(SKETCH_WORDS);
    writeSketch(vector, this.#center, sketch, 0);
    const sketches = this.#sketches;
    const distances = new Uint16Array(size);
    const counts = new Uint32Array(SKETCH_BITS + 1);
    for (let place = 0; place < size; place++) {
      const distance = sketchDistance(sketch, sketches, place * SKETCH_WORDS);
      distances[place] = distance;
      counts[distance] = (counts[distance] as number) + 1;
    }
    let farthest = 0;
    let roomAtFarthest = SHORTLIST;
    while ((counts[farthest] as number) < roomAtFarthest) roomAtFarthest -= counts[farthest++] as number;
    const shortlist: Item[] = [];
    for (let place = 0; place < size; place++) {
      const distance = distances[place] as number;
      if (distance < farthest || (distance === farthest && roomAtFarthest-- > 0))
        shortlist.push(this.#items[place] as Item);
    }
    return shortlist;
  }

  #grow(): void {
    const sketches = new Int32Array(2 * this.size * SKETCH_WORDS);
    sketches.set(this.#sketches);
    this.#sketches = sketches;
    if (this.size > LAST_CENTERING) return;
    const vectors = this.#items.map((item) => item.vector);
    const mean = (i: number) => vectors.reduce((sum, vector) => sum + (vector[i] as number), 0) / this.size;
    const center = (vectors[0] as Float32Array).map((_, i) => mean(i));
    for (const [place, vector] of vectors.entries())
      writeSketch(vector, center, sketches, place * SKETCH_WORDS);
    this.#center = center;
  }
}
