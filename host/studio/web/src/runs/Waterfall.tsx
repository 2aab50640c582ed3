import { useVirtualizer } from "@tanstack/react-virtual";
import { useRef, type KeyboardEvent } from "react";
import type { Trace } from "../api/types";
import { duration } from "../format";
import { textOf } from "../json";
import { Icon } from "../ui/Icon";
import { field, hasFailed, iconOf, tokensOf, type Row } from "./spans";

const ROW_HEIGHT = 30;
const MOST_INDENTS = 10;

interface Props {
  trace: Trace;
  rows: Row[];
  closed: ReadonlySet<string>;
  selected?: string;
  onSelect: (key: string) => void;
  onToggle: (key: string) => void;
}

/** Only the rows in sight are drawn. */
export function Waterfall({ trace, rows, closed, selected, onSelect, onToggle }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 12,
  });
  const share = (microseconds: number) => `${(100 * microseconds) / Math.max(trace.duration_us, 1)}%`;

  const onKeyDown = (event: KeyboardEvent) => {
    const at = rows.findIndex(({ key }) => key === selected);
    const moves: Record<string, number> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: 15,
      PageUp: -15,
      End: Infinity,
      Home: -Infinity,
    };
    const move = moves[event.key];
    if (move !== undefined) {
      const next = Math.min(Math.max(at + move, 0), rows.length - 1);
      if (rows[next]) onSelect(rows[next].key);
      list.scrollToIndex(next);
      event.preventDefault();
    } else if (selected && event.key === (closed.has(selected) ? "ArrowRight" : "ArrowLeft")) {
      onToggle(selected);
    }
  };
  return (
    <>
      <div className="axis" aria-hidden>
        <small>Step</small>
        <span>
          {[0, 0.25, 0.5, 0.75].map((part) => (
            <small key={part}>{part && duration((part * trace.duration_us) / 1000)}</small>
          ))}
        </span>
        <small>Tokens</small>
        <small>Took</small>
      </div>
      <div
        className="waterfall"
        ref={scroller}
        role="tree"
        aria-label="Steps"
        tabIndex={0}
        aria-activedescendant={selected && `span-${selected}`}
        onKeyDown={onKeyDown}
      >
        <div style={{ height: list.getTotalSize() }}>
          {list.getVirtualItems().map(({ index, start }) => {
            const { key, span, depth } = rows[index] as Row;
            const [took, tokens] = [span.duration_us, tokensOf(span)];
            const offset = span.start_us - trace.start_us;
            return (
              <div
                key={key}
                id={`span-${key}`}
                role="treeitem"
                aria-level={depth + 1}
                aria-selected={key === selected}
                aria-expanded={span.children && !closed.has(key)}
                data-kind={hasFailed(span) ? "failure" : textOf(field(span, "effect") ?? span.kind)}
                style={{ top: start, height: ROW_HEIGHT }}
                onClick={() => onSelect(key)}
              >
                <span className="row" style={{ paddingLeft: Math.min(depth, MOST_INDENTS) * 16 }}>
                  <span className="twisty" onClick={() => onToggle(key)}>
                    {span.children && <Icon name={closed.has(key) ? "chevron-right" : "chevron-down"} />}
                  </span>
                  <Icon name={iconOf(span)} />
                  <span className="clip">{span.name.slice(0, 200)}</span>
                  <small className="clip">{textOf(field(span, "node_type"))}</small>
                </span>
                <span className="track">
                  <i
                    data-open={took === null}
                    style={{ left: share(offset), width: share(took ?? trace.duration_us - offset) }}
                  />
                </span>
                <small>{tokens > 0 && tokens.toLocaleString("en")}</small>
                <small>{took === null ? "open" : span.kind !== "log" && duration(took / 1000)}</small>
              </div>
            );
          })}
        </div>
      </div>
    </>
  );
}
