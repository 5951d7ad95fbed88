import { createApp, h, ref } from "vue";
import { createRouter, createWebHistory, RouterView } from "vue-router";

const Notice = {
  props: ["name"],
  setup(props) {
    const text = ref("");
    fetch(`/notices/${props.name}`).then((reply) => reply.json()).then((found) => (text.value = found.text));
    return () => h("p", text.value);
  },
};
const router = createRouter({ history: createWebHistory(), routes: [{ path: "/:name.html", component: Notice, props: true }] });
createApp({ render: () => h(RouterView) }).use(router).mount("#app");
