// Loaded into the tests' processes, which end before optimising their WebAssembly pays: undici's parser alone costs a
// relay 0.1 s. The flag is set at first use, because any flag makes Node compile its own modules afresh.
const value = WebAssembly;
Object.defineProperty(globalThis, 'WebAssembly', {
  configurable: true,
  get() {
    require('node:v8').setFlagsFromString('--liftoff-only --no-turbo-inlining');
    Object.defineProperty(globalThis, 'WebAssembly', { value, writable: true });
    return value;
  },
});
