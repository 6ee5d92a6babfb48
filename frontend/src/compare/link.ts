export const MAX_COMPARED = 16;

export const compareLink = (ids: string[]) => `/compare?jobs=${ids.slice(0, MAX_COMPARED).join("_")}`;

export function comparedIn(params: URLSearchParams): string[] {
  return [...new Set(params.get("jobs")?.match(/[0-9a-f]{12}/g))];
}
