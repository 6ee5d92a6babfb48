import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

const service = { target: "http://127.0.0.1:8000" };

export default defineConfig({
  plugins: [react()],
  build: {
    outDir: "../api/static",
    emptyOutDir: true,
    assetsInlineLimit: 0, // the Content-Security-Policy allows no inlined font
    chunkSizeWarningLimit: 2000, // the API reference is large, and only its own page loads it
    reportCompressedSize: false,
    license: { fileName: "licenses.md" },
    rolldownOptions: { input: ["index.html", "docs/index.html"] },
  },
  server: { proxy: { "/api/v1": service, "/openapi.json": service } },
});
