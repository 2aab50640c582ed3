import type { Kind } from "../api/types";
import type { IconName } from "../ui/Icon";

export interface Section {
  id: string;
  title: string;
  icon: IconName;
}

export const KINDS: Record<Kind, Section & { noun: string }> = {
  workflows: { id: "workflows", title: "Workflows", noun: "workflow", icon: "workflow" },
  agents: { id: "agents", title: "Agents", noun: "agent", icon: "bot" },
  tools: { id: "tools", title: "Tools", noun: "tool", icon: "wrench" },
  nodes: { id: "nodes", title: "Custom nodes", noun: "node", icon: "box" },
  schemas: { id: "schemas", title: "Schemas", noun: "schema", icon: "braces" },
};

export const isKind = (name: string): name is Kind => Object.hasOwn(KINDS, name);

export const GROUPS: { title: string; sections: Section[] }[] = [
  { title: "", sections: [{ id: "", title: "Overview", icon: "layout-dashboard" }] },
  { title: "Build", sections: Object.values(KINDS) },
  {
    title: "Observe",
    sections: [
      { id: "inbox", title: "Inbox", icon: "inbox" },
      { id: "runs", title: "Runs", icon: "activity" },
      { id: "triggers", title: "Triggers", icon: "alarm-clock" },
      { id: "tests", title: "Tests", icon: "flask-conical" },
      { id: "evaluations", title: "Evaluations", icon: "scale" },
    ],
  },
  {
    title: "Project",
    sections: [
      { id: "knowledge", title: "Knowledge", icon: "book-open" },
      { id: "plugins", title: "Plugins", icon: "puzzle" },
      { id: "variables", title: "Variables", icon: "key-round" },
      { id: "settings", title: "Settings", icon: "settings" },
      { id: "templates", title: "Templates", icon: "layout-template" },
    ],
  },
];

export const SECTIONS = GROUPS.flatMap((group) => group.sections);
