/** Gathers the calls of one tick into one call of `run`, which answers each item in order. */
export class Batcher<Item, Answer> {
  #items: Item[] = [];
  #answers: Promise<readonly Answer[]> | undefined;

  constructor(
    private readonly schedule: (send: () => void) => void,
    private readonly run: (items: Item[]) => Promise<readonly Answer[]>,
    private readonly maxItems = 256,
  ) {}

  add(item: Item): Promise<Answer> {
    if (!this.#answers || this.#items.length >= this.maxItems) this.#answers = this.#open();
    const index = this.#items.push(item) - 1;
    return this.#answers.then((answers) => answers[index] as Answer);
  }

  #open(): Promise<readonly Answer[]> {
    const items: Item[] = [];
    this.#items = items;
    return new Promise((resolve) =>
      this.schedule(() => {
        if (this.#items === items) {
          this.#answers = undefined;
          this.#items = [];
        }
        resolve(this.run(items));
      }),
    );
  }
}
