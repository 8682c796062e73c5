// What the server and the page say to each other.

export interface Block {
  kind: 'prose' | 'code';
  text: string;
}

export interface Passage {
  /** The document's id: its path inside the folder. */
  document: string;
  heading: string;
  /** Where it starts, counting from 0. */
  line: number;
  blocks: Block[];
}

export interface Answer {
  passages: Passage[];
  /** The server's tier that gave it, or `'origin'`. */
  source: string;
}

export interface About {
  cacheName: string;
  title: string;
  engine: string;
  questions: string[];
}

export interface Listing {
  id: string;
  /** How an edit from the page makes it differ from the folder. */
  edit?: 'added' | 'edited' | 'removed';
}

export interface Document {
  text: string;
  /** A hash of the text. */
  version: string;
}
