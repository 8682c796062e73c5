import { limits } from '../support/limits.js';
import { type Check, label, refuse, withinLimit } from '../support/options.js';

/** Who may see a result: one name, or a path such as `[tenant, user]`. */
export type Scope = string | readonly string[];

export interface CheckedScope {
  /** As the caller gave it, for the loader. */
  readonly given: Scope | undefined;
  /** Each part behind its length, so that no two scopes read alike. */
  readonly text: string;
}

export const NO_SCOPE: CheckedScope = { given: undefined, text: '' };

export const scopePartText = (part: string): string => `${part.length}:${part}`;

export const scopeParts = ({ given }: CheckedScope): readonly string[] =>
  typeof given === 'string' ? [given] : (given ?? []);

export const checkScope: Check<CheckedScope> = (value, name) => {
  if (typeof value === 'string' && value !== '')
    return { given: value, text: scopePartText(label(value, name)) };
  if (!Array.isArray(value) || value.length === 0) {
    refuse(name, 'a non-empty string or a list of them (leave it out for results that all may share)', value);
  }
  withinLimit(name, value.length, limits.scopeDepth, 'parts');
  const given: string[] = [];
  let text = '';
  for (const part of value) {
    given.push(label(part, `Each part of ${name}`));
    text += scopePartText(part);
  }
  return { given, text };
};
