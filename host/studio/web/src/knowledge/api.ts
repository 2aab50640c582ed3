/** The documents of knowledge bases. */
import { useQuery } from "@tanstack/react-query";
import { api, bodyOf, verbatim } from "../api/client";
import { queryClient } from "../api/queries";
import type { components } from "../api/schema";

export type DocumentSummary = components["schemas"]["KnowledgeDocument"];

const MOST_BYTES = 20 << 20;
const PATH = "/api/knowledge/{name}/documents/{id}";

const keyOf = (base: string) => ["project", "documents", base];

export const refreshDocuments = (base: string) => queryClient.invalidateQueries({ queryKey: keyOf(base) });

export function useDocuments(name: string) {
  const queryFn = () => bodyOf(api.GET("/api/knowledge/{name}/documents", { params: { path: { name } } }));
  return useQuery({ queryKey: keyOf(name), queryFn });
}

export function usePreview(name: string, id: string) {
  const queryFn = () => bodyOf(api.GET(PATH, { params: { path: { name, id } } }));
  return useQuery({ queryKey: ["document preview", name, id], queryFn, gcTime: 0 });
}

export async function uploadDocument(name: string, file: File, replace: boolean): Promise<void> {
  // The server would refuse it part way, which a browser reports as a lost connection.
  if (file.size > MOST_BYTES) throw new Error("it is larger than 20 MB; split it into smaller files");
  const params = { path: { name, id: file.name }, query: { replace } };
  await api.PUT(PATH, { params, ...verbatim(file, "application/octet-stream") });
}

export async function deleteDocument(name: string, id: string): Promise<void> {
  await api.DELETE(PATH, { params: { path: { name, id } } });
}

export async function indexBase(name: string): Promise<void> {
  await refreshDocuments(name);
  try {
    await api.POST("/api/knowledge/{name}/index", { params: { path: { name } } });
  } finally {
    await refreshDocuments(name);
  }
}
