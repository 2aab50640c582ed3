/** Asks for files. Nothing is called if the person chooses none. */
export function pickFiles(options: { accept?: string; multiple?: boolean }, onPick: (files: File[]) => void): void {
  const input = Object.assign(document.createElement("input"), { type: "file", ...options });
  input.addEventListener("change", () => onPick([...(input.files ?? [])]));
  input.click();
}

export function download(name: string, content: BlobPart): void {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}
