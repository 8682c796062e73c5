export { copyValue, freezeValue } from './copy.js';
export { decodeValue } from './decode.js';
export { encodeValue } from './encode.js';
