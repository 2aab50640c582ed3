export function countWords(text, minLength = 1) {
  return text.split(/\s+/).filter((word) => word.length >= minLength).length;
}
