/** What a `Queue` needs of its members. Each is in one queue at most. */
export interface Linked<Self> {
  older: Self | undefined;
  newer: Self | undefined;
}

/** A queue linked through its members, so that one can leave from the middle with no search or allocation. */
export class Queue<Member extends Linked<Member>> {
  oldest: Member | undefined;
  newest: Member | undefined;

  push(member: Member): void {
    member.older = this.newest;
    member.newer = undefined;
    if (this.newest) this.newest.newer = member;
    else this.oldest = member;
    this.newest = member;
  }

  remove({ older, newer }: Member): void {
    if (older) older.newer = newer;
    else this.oldest = newer;
    if (newer) newer.older = older;
    else this.newest = older;
  }

  moveToBack(member: Member): void {
    this.remove(member);
    this.push(member);
  }
}
