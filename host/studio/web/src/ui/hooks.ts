import { useEffect, useLayoutEffect, useRef, useState } from "react";

/** `value`, once it has stayed the same for a while. */
export function useSettled<T>(value: T, milliseconds: number): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), milliseconds);
    return () => clearTimeout(timer);
  }, [value, milliseconds]);
  return settled;
}

/** As `useMemo`, but `make` runs again only when `key` changes, whatever else it reads. */
export function useKeyed<T>(key: unknown, make: () => T): T {
  const [held, setHeld] = useState(() => ({ key, value: make() }));
  if (Object.is(held.key, key)) return held.value;
  const value = make();
  setHeld({ key, value });
  return value;
}

/** For a scrolling element with one child, which stays at its end as that grows, unless it is scrolled away. */
export function useStickyEnd() {
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element?.firstElementChild) return;
    let lastHeight = 0;
    const observer = new ResizeObserver(() => {
      // What is about to be clicked must not scroll away.
      const isHeld = element.querySelector("[data-holds-scroll]:hover");
      if (!isHeld && element.scrollTop + element.clientHeight >= lastHeight - 40) {
        element.scrollTop = element.scrollHeight;
      }
      lastHeight = element.scrollHeight;
    });
    observer.observe(element.firstElementChild);
    return () => observer.disconnect();
  }, []);
  return scroller;
}
