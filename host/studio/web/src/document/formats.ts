export const isJsonFile = (file: string): boolean => file.endsWith(".json");
export const isPhpFile = (file: string): boolean => file.endsWith(".php");
