"""Turns source, object and executable files into a `Program` that can be loaded. Start at `build`.

`source` gathers a file and its includes, and `nasm` assembles them. A .com program or a boot sector is then complete
(`flat`). Anything else is an object file, which `omf` reads into a `module` for the `linker`. Either way the program
gets a `sourcemap`. If the build fails, `diagnosis` and `advice` say why.
"""
