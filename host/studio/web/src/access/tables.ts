/** What the pages that change `tenon.toml` read. */
import { useQuery } from "@tanstack/react-query";
import { api, bodyOf } from "../api/client";
import type { components } from "../api/schema";
import { fieldsOf, type Fields } from "../json";

type Schemas = components["schemas"];

export type Change = Schemas["SettingsChange"];
export type GuestKind = Schemas["GuestKind"];
export type Need = Schemas["Need"];
export type Packages = Schemas["Packages"];
export type PluginOffer = Schemas["PluginOffer"];
export type Preview = Schemas["ChangePreview"];
export type SectionName = Schemas["SettingsSection"];
export type Trigger = Schemas["Trigger"];

export function useSettings() {
  return useQuery({ queryKey: ["project", "settings"], queryFn: () => bodyOf(api.GET("/api/settings")) });
}

/** One top-level table of `tenon.toml`, which is empty until it has been read. */
export const useSection = (section: string): Fields => fieldsOf(useSettings().data?.tables[section]);

export const previewOf = (change: Change): Promise<Preview> =>
  bodyOf(api.POST("/api/settings/preview", { body: change }));
