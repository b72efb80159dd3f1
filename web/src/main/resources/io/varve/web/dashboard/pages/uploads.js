// The queue of uploads. It keeps running while the user views other pages.

import {Failure, address, get, login, post} from './api.js';
import {h, meter, notify, update} from './dom.js';
import {bytes, count} from './format.js';
import {child, encode, lastName, shown} from './names.js';

const AT_ONCE = 3;
const FAILURES_SHOWN = 5;
/** A browser sends a whole file before it reads an error response, so larger uploads are checked first. */
const LARGE_BYTES = 1 << 20;

let waiting = [];
let failed = [];
const running = new Set();
const total = {files: 0, bytes: 0, sentBytes: 0, stored: 0};

function send(upload) {
  return new Promise((resolve, reject) => {
    const request = upload.request = new XMLHttpRequest();
    request.open('PUT', address('upload', {path: upload.path, overwrite: upload.overwrite}));
    request.setRequestHeader('Authorization', `Bearer ${upload.token}`);
    request.responseType = 'json';
    request.upload.onprogress = event => {
      upload.sent = event.loaded;
      draw();
    };
    request.onloadend = () => request.status === 200
      ? resolve()
      : reject(new Failure(request.status, request.response?.error ?? 'The upload broke off, and nothing was stored.'));
    request.send(upload.file);
  });
}

async function run(upload) {
  running.add(upload);
  try {
    if (!upload.overwrite && upload.file.size > LARGE_BYTES && await get('list', {path: upload.path}).catch(() => null)) {
      throw new Failure(409, `${shown(upload.path)} already exists.`);
    }
    if (!upload.cancelled) {
      await send(upload);
      total.stored++;
    }
  } catch (failure) {
    if (!upload.cancelled) {
      failed.push({...upload, failure});
    }
  }
  running.delete(upload);
  total.sentBytes += upload.file.size;
  advance();
}

function advance() {
  while (running.size < AT_ONCE && waiting.length) {
    run(waiting.shift());
  }
  if (!running.size) {
    if (total.stored) {
      notify(`Uploaded ${count(total.stored, 'file')}.`);
    }
    Object.assign(total, {files: 0, bytes: 0, sentBytes: 0, stored: 0});
    dispatchEvent(new Event('uploaded'));
  }
  draw();
}

/** Each upload keeps the login that it was queued with, even if another user logs in meanwhile. */
function enqueue(uploads) {
  for (const {file, path, overwrite, token = login.get()} of uploads) {
    waiting.push({file, path, overwrite, token, sent: 0});
    total.files++;
    total.bytes += file.size;
  }
  advance();
}

function cancel() {
  waiting = [];
  running.forEach(upload => {
    upload.cancelled = true;
    upload.request?.abort();
  });
}

const taken = () => failed.filter(upload => upload.failure.status === 409);

function replace() {
  const again = taken().map(upload => ({...upload, overwrite: true}));
  failed = failed.filter(upload => upload.failure.status !== 409);
  enqueue(again);
}

function dismiss() {
  failed = [];
  draw();
}

function draw() {
  const tray = document.getElementById('uploads');
  const sent = [...running].reduce((sum, upload) => sum + upload.sent, total.sentBytes);
  tray.hidden = !running.size && !failed.length;
  update(tray,
    running.size > 0 && [
      h('div.row', h('b.grow', `Uploading ${count(total.files, 'file')}`), h('button', {onclick: cancel}, 'Cancel')),
      meter(sent / Math.max(1, total.bytes)),
      h('p.quiet', `${bytes(sent)} of ${bytes(total.bytes)}`)],
    failed.length > 0 && [
      h('div.row', h('b.grow', `${count(failed.length, 'file')} not uploaded`),
        taken().length > 0 && h('button.danger', {onclick: replace}, `Replace ${taken().length}`),
        h('button', {onclick: dismiss}, 'Dismiss')),
      failed.slice(0, FAILURES_SHOWN).map(({path, failure}) => h('p.quiet', h('b', shown(lastName(path))), ` ${failure.message}`))]);
}

export function uploadFiles(directory, files) {
  enqueue([...files].map(file => ({file, path: child(directory, encode(file.name))})));
}

async function gather(entry, directory, uploads) {
  const path = child(directory, encode(entry.name));
  if (entry.isFile) {
    uploads.push({path, file: await new Promise((resolve, reject) => entry.file(resolve, reject))});
    return;
  }
  await post('mkdir', {path, parents: true});
  const reader = entry.createReader();
  const next = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  for (let batch = await next(); batch.length; batch = await next()) {
    for (const inner of batch) {
      await gather(inner, path, uploads);
    }
  }
}

/** Takes whole folders too. */
export async function uploadDropped(directory, {items}) {
  // The browser empties the list as soon as the event handler returns.
  const dropped = [...items].filter(item => item.kind === 'file').map(item => item.webkitGetAsEntry() ?? item.getAsFile());
  const uploads = [];
  try {
    for (const each of dropped) {
      if (each instanceof File) {
        uploads.push({file: each, path: child(directory, encode(each.name))});
      } else {
        await gather(each, directory, uploads);
      }
    }
    enqueue(uploads);
  } catch (failure) {
    notify(`No file was uploaded: ${failure.message}`, 'bad');
  }
}

addEventListener('beforeunload', event => running.size && event.preventDefault());
