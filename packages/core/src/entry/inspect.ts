// What the walks over a caller's value and a caller's params have in common.

/** `'Map'`, `'Date'`, `'Object'`... Unlike `instanceof`, this holds for objects of another frame or sandbox. */
export const kindOf = (value: object): string => Object.prototype.toString.call(value).slice(8, -1);

/** Whether the object was made by no class, in this realm or another. */
export function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Object.prototype || prototype === null) return true;
  if (Object.getPrototypeOf(prototype) !== null) return false;
  // Query string parsers, Fastify's for one, build their results on an empty prototype.
  return prototype.constructor?.name === 'Object' || Reflect.ownKeys(prototype).length === 0;
}

export const bytesOf = (view: ArrayBufferView): Uint8Array =>
  new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

export function describeInstance(value: object): string {
  const name = Object.getPrototypeOf(value)?.constructor?.name || kindOf(value);
  return name === 'Object' ? 'an object with inherited properties' : `an instance of ${name}`;
}

const STEPS_SHOWN = 12;

function writeStep(key: string | number): string {
  if (typeof key === 'number') return `[${key}]`;
  return /^[a-z_$][\w$]{0,39}$/i.test(key) ? `.${key}` : `[${JSON.stringify(key.slice(0, 40))}]`;
}

/** Stops a walk. It learns its path on the way out, so a walk that succeeds pays nothing to track one. */
export class Obstacle {
  readonly #steps: { container: object; key: string | number }[] = [];

  constructor(
    readonly problem: string,
    readonly cause?: unknown,
  ) {}

  /** Anything else thrown during a walk came from the caller's own getter, proxy or iterator. */
  static from(thrown: unknown): Obstacle {
    return thrown instanceof Obstacle ? thrown : new Obstacle('threw when it was read', thrown);
  }

  /** Notes that it lies under `key`, which for a Map or Set is a position. */
  within(container: object, key: string | number): this {
    this.#steps.unshift({ container, key });
    return this;
  }

  /** Such as "value[0].render is a function". */
  explain(root: string): string {
    // A cycle is walked until it passes a limit, and shows here as a container met twice.
    const containers = this.#steps.map((step) => step.container);
    const repeat = containers.findIndex((container, index) => containers.indexOf(container) < index);
    const steps = this.#steps.slice(0, repeat < 0 ? undefined : repeat).map((step) => writeStep(step.key));
    if (steps.length > STEPS_SHOWN) steps.splice(STEPS_SHOWN, steps.length, '…');
    return `${root}${steps.join('')} ${repeat < 0 ? this.problem : 'is a circular reference'}`;
  }

  get errorOptions(): ErrorOptions | undefined {
    return this.cause === undefined ? undefined : { cause: this.cause };
  }
}
