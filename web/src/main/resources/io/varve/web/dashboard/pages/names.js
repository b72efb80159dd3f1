// File names are bytes. The page holds them percent-encoded, and decodes them only to show them.

const hex = byte => byte.toString(16).toUpperCase().padStart(2, '0');
const decoder = new TextDecoder('utf-8', {fatal: true, ignoreBOM: true});
const CONTROLS = /[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\ufeff]/gu;

/** Escapes characters that are invisible or could disguise a name, such as bidirectional controls. */
export const printable = text => text.replace(CONTROLS, c => {
  const point = c.codePointAt(0);
  return point < 0x80 ? `\\x${hex(point)}` : `\\u${hex(point).padStart(4, '0')}`;
});

export const printableLines = text => text.replace(/[^\t\r\n]+/g, printable);

/** Bytes that are not UTF-8 come out as \xFF. */
export function shown(encoded) {
  const character = /%[0-7].|%[CD].%[89AB].|%E.(%[89AB].){2}|%F.(%[89AB].){3}|%../gi;
  return printable(encoded.replace(character, escapes => {
    try {
      return decoder.decode(Uint8Array.from(escapes.slice(1).split('%'), digits => parseInt(digits, 16)));
    } catch {
      return escapes.replaceAll('%', '\\x');
    }
  }));
}

export const encode = text => encodeURIComponent(text.toWellFormed());

/** Makes a path from the address bar safe to put in a query, and keeps its escapes. */
export const tidy = path =>
  `/${parts(path).map(part => part.replace(/%[0-9a-f]{2}|./giu, piece => piece.length === 3 ? piece : encode(piece))).join('/')}`;

export const parts = path => path.split('/').filter(Boolean);
export const child = (path, name) => `/${[...parts(path), name].join('/')}`;
export const parent = path => `/${parts(path).slice(0, -1).join('/')}`;
export const lastName = path => parts(path).at(-1) ?? '/';
export const link = path => `#/files${path}`;
