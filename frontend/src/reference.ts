import SwaggerUI from "swagger-ui-dist/swagger-ui-es-bundle.js";
import "swagger-ui-dist/swagger-ui.css";
import "./styles/reference.css";

// Its validator would send the document's address to another host.
SwaggerUI({ url: "/openapi.json", dom_id: "#reference", validatorUrl: null });
