import gc
import sys
from importlib import import_module

gc.disable()  # until the imports are over, which leave no garbage

# Make this folder or zip a package, whatever its name, so that its modules can import each other.
__path__ = [sys.path.pop(0)]
import_module("__main__.main").main(__path__[0], sys.argv[1:])
