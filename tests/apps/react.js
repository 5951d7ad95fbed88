import { createElement, lazy, Suspense } from "react";
import { createRoot } from "react-dom/client";

const Minutes = lazy(() => import("./minutes.js"));
createRoot(document.getElementById("app")).render(createElement(Suspense, {}, createElement(Minutes)));
