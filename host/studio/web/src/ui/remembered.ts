import { useSession } from "../api/queries";
import { Signal, useSignal } from "../signal";

const values = new Map<string, Signal<unknown>>();

function signalOf<T>(key: string, first: T): Signal<T> {
  if (!values.has(key)) values.set(key, new Signal<unknown>(first));
  return values.get(key) as Signal<T>;
}

/** As `useState`, but the value is still there after a visit to another panel or page. */
export function useRemembered<T>(name: string, first: T): [T, (next: T) => void, () => T] {
  const signal = signalOf(`${useSession().data?.project} ${name}`, first);
  return [useSignal(signal), (next) => signal.set(next), signal.get];
}
