// Prints what the published schemas find wrong with the objects on stdin.
// Its argument is the folder in which their packages are installed.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const SCHEMAS = {
  "gateway.networking.k8s.io/v1": "gateway-api/_schemas/IoK8sSigsGatewayApiApisV1",
  "gateway.envoyproxy.io/v1alpha1": "envoy-gateway/_schemas/ComGithubEnvoyproxyGatewayApiV1alpha1",
};

// The validators let an unknown field pass. They never read one, which is how it is found.
function watched(value, path, unread) {
  if (typeof value !== "object") return value;
  const copy = Array.isArray(value) ? [] : {};
  for (const [key, each] of Object.entries(value)) {
    unread.add(`${path}/${key}`);
    copy[key] = watched(each, `${path}/${key}`, unread);
  }
  return new Proxy(copy, {
    get(target, key) {
      unread.delete(`${path}/${String(key)}`);
      return target[key];
    },
  });
}

const faults = [];
for (const object of JSON.parse(readFileSync(0, "utf8"))) {
  const name = `${SCHEMAS[object.apiVersion]}${object.kind}.js`;
  const { validate } = await import(pathToFileURL(`${process.argv[2]}/node_modules/@kubernetes-models/${name}`));
  const unread = new Set();
  if (!validate(watched(object, "", unread))) {
    faults.push(...validate.errors.map((error) => `${object.kind}${error.instancePath}: ${error.keyword}`));
  }
  faults.push(...[...unread].map((path) => `${object.kind}${path}: unknown`));
}
console.log(JSON.stringify(faults));
