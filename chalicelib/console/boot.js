// Inlined in the page. It takes a sign-in key out of the address, and ends the path in a slash for relative addresses.
const linked = location.hash.match(/^#key=(.*)/)?.[1];
const path = location.pathname.replace(/\/?$/, "/");
history.replaceState(null, "", location.origin + path + (linked === undefined ? location.hash : ""));

const file = (name) => new URL(`console/{edition}/${name}`, location.href).href;
document.querySelector("link[rel=icon]").href = file("icon.svg");
const styled = ["base", "shell", "controls", "editors", "content", "tables", "diagrams", "overlays"].map(
  (name) =>
    new Promise((onload, onerror) => {
      const link = { rel: "stylesheet", href: file(`styles/${name}.css`), onload, onerror };
      document.head.append(Object.assign(document.createElement("link"), link));
    }),
);

if (JSON.rawJSON) {
  Promise.all([import(file("main.js")), ...styled]).then(
    ([main]) => main.start(linked && decodeURIComponent(linked)),
    () => document.body.append("The console could not be fetched. Reload the page."),
  );
} else {
  document.body.append("This browser would round long numbers. Use Chrome 123, Firefox 135, Safari 18.4 or later.");
}
