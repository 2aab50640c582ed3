/** Lists of pauses in which a card never takes another's place, since a click must reach the card that was read. */
import { useState } from "react";
import type { Pause, ResumeRun } from "../api/types";
import { keyOf, PauseCard, useOwnAnswers } from "./PauseCard";

/** `open` and all that were in it before, each where it first stood. New ones go last. */
export function usePlaces<T extends { key: string }>(open: T[]): (T & { isListed: boolean })[] {
  const [seen, setSeen] = useState(open);
  const [listed, known] = [open, seen].map((items) => new Set(items.map(({ key }) => key)));
  const all = [...seen, ...open.filter(({ key }) => !known?.has(key))];
  if (all.length > seen.length) setSeen(all);
  return all.map((item) => ({ ...item, isListed: !!listed?.has(item.key) }));
}

interface Props {
  runId: string;
  pauses: Pause[];
  onAnswer: (answer: ResumeRun) => Promise<unknown>;
}

/** Those of one run. An answered card goes, unless it was answered elsewhere or an open one would move up. */
export function Pauses({ runId, pauses, onAnswer }: Props) {
  const places = usePlaces(pauses.map((pause) => ({ key: keyOf(runId, pause), pause })));
  const [own] = useOwnAnswers();
  const [gone, setGone] = useState<ReadonlySet<string>>(new Set());
  const done = places.filter(({ key }) => own.has(key)).map(({ key }) => key);
  if (done.length > gone.size && places.every(({ key, isListed }) => !isListed || own.has(key))) setGone(new Set(done));
  return places.map(
    ({ key, pause, isListed }) =>
      !gone.has(key) && <PauseCard key={key} runId={runId} pause={pause} isListed={isListed} onAnswer={onAnswer} />,
  );
}
