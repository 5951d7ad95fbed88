import { createElement, useEffect, useState } from "react";

export default function Minutes() {
  const [text, setText] = useState("");
  useEffect(() => {
    const body = JSON.stringify({ query: "{ minutes }", variables: { years: [2026, 2027], open: true } });
    const asking = fetch("/graphql", { method: "POST", body, headers: { "Content-Type": "application/json" } });
    asking.then((reply) => reply.json()).then((found) => setText(found.text));
  }, []);
  return createElement("p", {}, text);
}
