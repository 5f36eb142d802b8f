from interop.sharing.choices import displays_to_try as to_try
from interop.sharing.choices import has_screen

__all__ = ["has_screen", "to_try"]
