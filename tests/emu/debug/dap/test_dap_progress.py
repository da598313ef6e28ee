"""An editor that can show progress is told of a slow operation."""

from io import BytesIO

import pytest

from emu.debug.dap.arguments import Arguments
from emu.debug.dap.editor import Editor
from emu.debug.dap.framing import read_messages


@pytest.mark.parametrize("is_supported", [True, False])
def test_progress_starts_goes_on_and_ends(is_supported):
    stream = BytesIO()
    editor = Editor(stream)
    editor.introduce(Arguments({"supportsProgressReporting": is_supported}))
    editor.show_progress("Searching: 10% of the past")
    editor.show_progress("Searching: 20% of the past")
    editor.show_progress("")
    events = [message["event"] for message in read_messages(BytesIO(stream.getvalue()))]
    assert events == (["progressStart", "progressUpdate", "progressEnd"] if is_supported else [])
