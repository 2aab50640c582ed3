import { Notice } from "../ui/Notice";
import { Prose } from "../ui/text";
import { useSettings } from "./tables";

/** Says on every page that `tenon.toml` has an error, since nothing can run until it is corrected. */
export function BrokenSettings() {
  const [first] = useSettings().data?.problems ?? [];
  if (!first) return null;
  const place = first.line ? `${first.file}:${first.line}` : first.file;
  return (
    <Notice tone="warning" isBanner>
      <Prose
        text={`\`${place}\`: ${first.message}; ${first.help}. Until then nothing runs, and only some mistakes are found.`}
      />
    </Notice>
  );
}
