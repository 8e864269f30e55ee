// Takes files, folders and pasted cells, uploads them, and emits the key that the server gave them.
async function listFiles(entry) {
  if (entry.isFile) return [[entry.fullPath, await new Promise((resolve, reject) => entry.file(resolve, reject))]];
  const reader = entry.createReader();
  const files = [];
  for (;;) {
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return files;
    for (const child of entries) files.push(...(await listFiles(child)));
  }
}

export default {
  template: `
    <div class="drop" :class="{over}" role="group" :aria-label="name"
      @dragover.prevent="over = true" @dragleave="over = false" @drop.prevent.stop="onDrop">
      <span class="prompt">{{ sending ? "Copying…" : prompt }}</span>
      <span class="buttons">
        <button class="plain" @click="$refs.files.click()">Choose {{ samples ? "files" : "a file" }}</button>
        <button v-if="samples" class="plain" @click="$refs.directory.click()">Choose a folder</button>
        <button v-if="samples" class="plain" @click="$refs.dialog.showModal()">Paste cells</button>
      </span>
      <input ref="files" type="file" hidden multiple @change="onChoose">
      <input v-if="samples" ref="directory" type="file" hidden webkitdirectory @change="onChoose">
      <dialog v-if="samples" ref="dialog" aria-label="Paste cells">
        <p>Copy the cells in your spreadsheet, with the row of column names, and paste them here.</p>
        <textarea ref="cells" aria-label="Pasted cells" wrap="off"></textarea>
        <span class="buttons">
          <button class="plain" @click="$refs.dialog.close()">Cancel</button>
          <button class="plain" @click="$refs.dialog.close(); sendCells($refs.cells.value)">Use these cells</button>
        </span>
      </dialog>
    </div>`,
  props: { name: String, prompt: String, samples: Boolean, wholePage: Boolean, limit: Number, tooLarge: String },
  emits: ["received", "refused"],
  data: () => ({ over: false, sending: false }),
  mounted() {
    this.listeners = new AbortController();
    if (!this.wholePage) return;
    addEventListener("drop", this.onDrop, { signal: this.listeners.signal });
    addEventListener("paste", this.onPaste, { signal: this.listeners.signal });
  },
  unmounted() {
    this.listeners.abort();
  },
  methods: {
    onChoose({ target }) {
      this.send([...target.files].map((file) => [file.webkitRelativePath || file.name, file]));
      target.value = "";
    },
    async onDrop({ dataTransfer }) {
      this.over = false;
      const items = [...dataTransfer.items].filter((item) => item.kind === "file");
      const files = items.map((item) => {
        const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
        return entry?.isDirectory ? listFiles(entry) : [[file.name, file]];
      });
      this.send((await Promise.all(files)).flat());
    },
    onPaste({ target, clipboardData }) {
      const text = clipboardData.getData("text/plain");
      // A single value, or a paste into a field, is not meant as a new table.
      if (!target.closest?.("input, textarea, .grid") && /[\t\n]/.test(text.trim())) this.sendCells(text);
    },
    sendCells(text) {
      // The same cells give the same file, whichever line ends the clipboard has.
      const lines = text.replace(/\r\n?/g, "\n").replace(/\n*$/, "\n");
      if (text.trim()) this.send([["pasted.txt", new Blob([lines])]]);
    },
    async send(files) {
      if (!files.length) return;
      if (files.reduce((sum, [, file]) => sum + file.size, 0) > this.limit) {
        return this.$emit("refused", this.tooLarge);
      }
      const body = new FormData();
      for (const [name, file] of files) body.append("files", file, name);
      this.sending = true;
      try {
        const response = await fetch(`upload${location.search}`, { method: "POST", body });
        this.$emit(response.ok ? "received" : "refused", await response.text());
      } catch {
        this.$emit("refused", "The file could not be copied. If another program has it open, close it there.");
      }
      this.sending = false;
    },
  },
};
