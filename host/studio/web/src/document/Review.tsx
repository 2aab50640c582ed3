import { diffComm } from "node-diff3";
import { useMemo, useState } from "react";
import { isJsonFile } from "../api/files";
import type { Text } from "../api/types";
import { count } from "../format";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Value } from "../ui/text";
import { ChangedLines } from "./ChangedLines";
import { Draft } from "./Draft";
import type { Choices, Clash, Side } from "./merge";
import { mergeFile } from "./mergeFile";
import type { OpenFile } from "./OpenFile";

const SIDES = [
  ["theirs", "The disk’s"],
  ["mine", "Mine"],
] as const;

/** A text of `file`, as it would be written now that the file is `onDisk`, which may be JSON where it was YAML. */
function inFormatOf(onDisk: Text, file: string, text: string): string {
  const value = isJsonFile(file) !== isJsonFile(onDisk.file) && new Draft(file, text).value;
  return value ? new Draft(onDisk.file, onDisk.text).withValue(value).text : text;
}

/** Shows what each side has changed, and merges the two or takes one. */
export function Review({ file, onDisk, onClose }: { file: OpenFile; onDisk: Text; onClose: () => void }) {
  const [began, { draft, address }] = [file.state.get().base, file];
  const [choices, setChoices] = useState<Choices>(new Map());
  const texts = useMemo(() => {
    const converted = (text: string) => inFormatOf(onDisk, began.file, text);
    return { base: converted(began.text), mine: converted(draft.text), theirs: onDisk.text };
  }, [began, draft, onDisk]);
  const merged = useMemo(
    () => mergeFile(onDisk.file, !!address.isSource, texts, choices),
    [onDisk, address, texts, choices],
  );
  const open = merged?.clashes.filter(({ id }) => !choices.has(id)).length ?? 0;
  const finish = (act: () => void) => () => {
    onClose();
    act();
  };
  return (
    <Dialog title="Both have changed" isWide onClose={onClose}>
      <div className="stack">
        <div className="columns">
          <Changes title="On disk" from={texts.base} to={texts.theirs} />
          <Changes title="Yours" from={texts.base} to={texts.mine} />
        </div>
        {merged?.clashes.map((clash) => (
          <ClashChoice
            key={clash.id}
            clash={clash}
            chosen={choices.get(clash.id)}
            onChoose={(side) => setChoices(new Map(choices).set(clash.id, side))}
          />
        ))}
        <footer className="row wrapping">
          <span className="grow muted">
            {!merged && "One side cannot be read as a definition, so the two cannot be merged. "}
            {open > 0 && `Choose a side for ${count(open, "conflict")}. `}
            Nothing is written until you save.
          </span>
          <Button onClick={finish(() => file.takeFromDisk(onDisk))}>Take the disk’s</Button>
          <Button onClick={finish(() => file.resolve(onDisk, texts.mine))}>Keep mine</Button>
          <Button
            look="primary"
            disabled={!merged || open > 0}
            onClick={finish(() => merged && file.resolve(onDisk, merged.text()))}
          >
            Merge both
          </Button>
        </footer>
      </div>
    </Dialog>
  );
}

function ClashChoice({ clash, chosen, onChoose }: { clash: Clash; chosen?: Side; onChoose: (side: Side) => void }) {
  return (
    <fieldset className="clash">
      <legend className="mono">{clash.path.join(" › ")}</legend>
      <div className="columns">
        {SIDES.map(([side, title]) => (
          <div key={side}>
            <label className="row">
              <input type="radio" name={clash.id} checked={chosen === side} onChange={() => onChoose(side)} />
              {title}
            </label>
            {clash[side] === undefined ? <p className="muted">Removed</p> : <Value value={clash[side]} />}
          </div>
        ))}
      </div>
    </fieldset>
  );
}

function Changes({ title, from, to }: { title: string; from: string; to: string }) {
  const changes = useMemo(() => diffComm(from.split("\n"), to.split("\n")).filter((part) => !part.common), [from, to]);
  return (
    <ChangedLines label={title} hunks={changes.map((part) => ({ removed: part.buffer1, added: part.buffer2 }))}>
      {title}
    </ChangedLines>
  );
}
