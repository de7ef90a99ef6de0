/** esbuild's options for a program with its dependencies inside. Those in CommonJS still require Node's own modules. */
export const STANDALONE = {
  bundle: true,
  platform: 'node',
  format: 'esm',
  banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" },
};
