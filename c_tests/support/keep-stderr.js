// At exit, Emscripten closes stderr, and then fails if it has a late word about a joined thread.
{
    const files = require("fs");
    const close = files.closeSync;
    files.closeSync = (descriptor) => descriptor === 2 || close(descriptor);
}
