import { capitalized } from "../format";
import { Prose } from "../ui/text";
import type { Need } from "./tables";

interface Props {
  needs: Need[];
  /** The ids of those that are to be granted. */
  chosen: string[];
  onChange: (chosen: string[]) => void;
}

export function NeedChoices({ needs, chosen, onChange }: Props) {
  const toggle = (id: string) => onChange(chosen.includes(id) ? chosen.filter((it) => it !== id) : [...chosen, id]);
  return (
    <fieldset className="stack need-choices">
      <legend>Let it</legend>
      {needs.map(({ id, description, help }) => (
        <label key={id} className="row">
          <input type="checkbox" checked={chosen.includes(id)} onChange={() => toggle(id)} />
          <span className="grow">
            <Prose text={capitalized(description)} />
            {help && <small>Its author says: {help}</small>}
          </span>
        </label>
      ))}
    </fieldset>
  );
}
