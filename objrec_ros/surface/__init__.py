"""Recognition in depth: oriented points, spin images, signatures and the evidence that depth gives."""
