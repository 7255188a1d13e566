// The stored format. Users' chats are in it, so every later release must still read it.
// tests/extended/server/stored_version_1.json is a sample. The records are in IndexedDB:
//
//   settings                     the sampling settings
//   chat/ID                      `time` is that of the last change, in milliseconds since 1970
//   exchange/ID/POSITION-RANDOM  a user's message and its reply. The keys sort in the chat's order
//   damaged/RANDOM/KEY           a value that could not be read, copied before KEY was saved again
//
// A reply's `ending` is "finished", "token limit", "context full", "stopped", "failed" or
// "unfinished". A token's `hex` is its bytes, and `best` lists its alternatives.
// The page does not open or change a database of a higher version.

export const DATABASE = "minillm-chat";
export const VERSION = 1;
export const STORE = "records";

// Each of these says whether a value has a shape.
const string = (value) => typeof value === "string";
const number = Number.isFinite;
const hex = (value) => string(value) && /^([0-9a-f]{2})*$/.test(value);
const optional = (shape) => (value) => value === undefined || value === null || shape(value);
const listOf = (shape) => (value) => Array.isArray(value) && value.every(shape);

function fields(shapes) {
  const entries = Object.entries(shapes);
  return (value) => value instanceof Object && entries.every(([name, shape]) => shape(value[name]));
}

const alternative = fields({ hex, logprob: number });
const token = fields({ hex, logprob: number, best: listOf(alternative) });
const stats = fields({
  model: optional(string),
  backend: optional(string),
  prompt_tokens: optional(number),
  reused_tokens: optional(number),
  dropped_messages: optional(number),
  time_to_first_token: optional(number),
  tokens_per_second: optional(number),
});
const reply = fields({
  answer: string,
  reasoning: string,
  ending: string,
  tokens: listOf(token),
  stats,
});

// The first part of a record's key says what it is.
const SHAPES = {
  settings: fields({
    temperature: number,
    top_p: number,
    max_tokens: number,
    seed: optional(number),
  }),
  chat: fields({ title: string, system: string, draft: string, time: number }),
  exchange: fields({ message: string, reply }),
};

export function isIntact(key, record) {
  return SHAPES[key.split("/")[0]](record);
}

export function emptyReply() {
  return { answer: "", reasoning: "", ending: "unfinished", tokens: [], stats: {} };
}

export function isEmpty(reply) {
  return !reply.answer && !reply.reasoning && !reply.tokens.length;
}

export function randomId() {
  // crypto.randomUUID needs HTTPS or localhost, and a phone on the same network has neither.
  return crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
}
