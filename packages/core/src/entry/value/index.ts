export { copyValue, freezeValue, weighValue } from './copy.js';
export { decodeValue } from './decode.js';
export { encodeValue, prepareValue } from './encode.js';
