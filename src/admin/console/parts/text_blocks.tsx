// Shows a body as plain text, or as JSON with colours.
import { type ComponentChildren, h } from "preact";

// Hex and highlighted views are limited to this size, since they make several characters or elements of each byte.
export const LARGEST_EXPANDED = 64 * 1024;

const block = (content: ComponentChildren, look = "") => (
  <pre class={`body ${look}`} tabIndex={0}>
    {content}
  </pre>
);

/** Shows long text in pieces, of which the browser lays out only those in sight. */
export function asText(text: string, look = "") {
  const pieces = text.match(/(?:[^\n]*\n){1,500}|[^\n]+/g) ?? [];
  return block(text.length > LARGEST_EXPANDED ? pieces.map((piece) => <div class="piece">{piece}</div>) : text, look);
}

export function asJson(indented: string) {
  if (indented.length > LARGEST_EXPANDED) return asText(indented);
  // Splitting on a group leaves the strings at the odd places.
  const parts = indented.split(/("[^"\\]*(?:\\.[^"\\]*)*")/);
  const lookOf = (index: number) => (parts[index + 1]?.startsWith(":") ? "json-name" : "json-text");
  return block(parts.map((part, index) => (index % 2 === 0 ? part : <span class={lookOf(index)}>{part}</span>)));
}
