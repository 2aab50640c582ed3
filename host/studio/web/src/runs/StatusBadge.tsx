import type { Status } from "../api/types";
import type { IconName } from "../ui/Icon";
import { Badge, type Tone } from "../ui/Notice";

export const STATUSES: Record<Status, { label: string; tone?: Tone; icon: IconName }> = {
  running: { label: "Running", tone: "info", icon: "loader-circle" },
  paused: { label: "Waiting", tone: "warning", icon: "hand" },
  completed: { label: "Completed", tone: "success", icon: "check" },
  failed: { label: "Failed", tone: "error", icon: "x" },
  interrupted: { label: "Interrupted", tone: "warning", icon: "unplug" },
  cancelled: { label: "Cancelled", icon: "ban" },
};

export function StatusBadge({ status }: { status: Status }) {
  const { label, ...look } = STATUSES[status];
  return <Badge {...look}>{label}</Badge>;
}
