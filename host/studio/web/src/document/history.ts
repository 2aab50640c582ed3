const MOST_STEPS = 200;
const MERGE_WITHIN_MS = 1000;

/** A value with what can be undone and redone. */
export interface History<T> {
  past: T[];
  present: T;
  future: T[];
  last?: { topic: string; time: number };
}

export const begin = <T>(present: T): History<T> => ({ past: [], present, future: [] });

/** Changes in quick succession with one `topic`, such as typing in one field, are undone together. */
export function push<T>(history: History<T>, present: T, topic?: string, time = Date.now()): History<T> {
  const { last } = history;
  const continues = last !== undefined && last.topic === topic && time - last.time < MERGE_WITHIN_MS;
  const past = continues ? history.past : [...history.past.slice(-MOST_STEPS), history.present];
  return { past, present, future: [], last: topic === undefined ? undefined : { topic, time } };
}

export function undo<T>(history: History<T>): History<T> {
  const present = history.past.at(-1);
  if (present === undefined) return history;
  return { past: history.past.slice(0, -1), present, future: [history.present, ...history.future] };
}

export function redo<T>(history: History<T>): History<T> {
  const [present, ...future] = history.future;
  return present === undefined ? history : { past: [...history.past, history.present], present, future };
}
