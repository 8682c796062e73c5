import { type FeedMessage, parseFeedMessage } from '@ragtier/core/backend';
import { createParser } from 'eventsource-parser';

/** In characters. Several times the largest that a server sends. */
const LONGEST_MESSAGE = 2 ** 21;

/** The messages of a response, in the batches in which they arrive. Throws at the first that is not sound. */
export async function* readMessages(response: Response): AsyncGenerator<FeedMessage[]> {
  const reader = response.body?.getReader();
  try {
    if (!response.ok) throw new Error(`The server answered ${response.status}.`);
    if (!reader || !response.headers.get('content-type')?.startsWith('text/event-stream')) {
      throw new Error('The answer is not an event stream. Is changeFeed() mounted at that URL?');
    }
    const batch: FeedMessage[] = [];
    const utf8 = new TextDecoder();
    const parser = createParser({
      maxBufferSize: LONGEST_MESSAGE,
      onEvent: ({ data }) => batch.push(parseFeedMessage(data)),
      onError(error) {
        throw error;
      },
    });
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      parser.feed(utf8.decode(chunk.value, { stream: true }));
      if (batch.length > 0) yield batch.splice(0);
    }
  } finally {
    reader?.cancel().catch(() => {});
  }
}
