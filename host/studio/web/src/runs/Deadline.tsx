import { useEffect, useState } from "react";
import { moment } from "../format";
import { Badge } from "../ui/Notice";

const SOON_MS = 5 * 60_000;
const UNITS = [
  [2 * 86_400, 86_400, "days"],
  [2 * 3600, 3600, "h"],
  [120, 60, "min"],
] as const;

/** Rounded down, so that nobody counts on time that is not left. */
function timeLeft(milliseconds: number): string {
  const seconds = Math.floor(milliseconds / 1000);
  const [, size, unit] = UNITS.find(([from]) => seconds >= from) ?? [0, 1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

/** One line of fixed height, which counts down. */
export function Deadline({ at }: { at: number }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  // A run's log is a live region, which would otherwise read out every second.
  return (
    <p className="row" role="timer" aria-live="off">
      <Badge tone={at - now < SOON_MS ? "error" : "warning"} icon="clock">
        {at > now ? `Expires in ${timeLeft(at - now)}` : "Expired"}
      </Badge>
      <small className="clip">{moment(at)}</small>
    </p>
  );
}
