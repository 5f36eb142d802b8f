from interop.video.outputs import Ending, claim_partial

__all__ = ["Ending", "claim_partial"]
