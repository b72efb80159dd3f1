// Builds the page from elements and text nodes. No string is ever parsed as markup.

const ICONS = {
  directory: 'M3 6.5A1.5 1.5 0 0 1 4.5 5H9l2 2.5h8.5A1.5 1.5 0 0 1 21 9v8.5a1.5 1.5 0 0 1-1.5 1.5h-15A1.5 1.5 0 0 1 3 17.5z',
  file: 'M6 3h8l5 5v13H6zM14 3v5h5',
  symlink: 'M5 19v-4a6 6 0 0 1 6-6h8M15 5l4 4-4 4',
  special: 'M12 4l8 8-8 8-8-8z',
  download: 'M12 4v11M7 11l5 5 5-5M5 20h14',
  upload: 'M12 16V5M7 9l5-5 5 5M5 20h14',
  rename: 'M4 20l1-4L16 5l3 3L8 19zM14 7l3 3',
  lock: 'M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3',
  trash: 'M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13',
  plus: 'M12 5v14M5 12h14',
  theme: 'M20 14A8 8 0 1 1 10 4a6.5 6.5 0 0 0 10 10z',
  good: 'M5 13l4.5 4.5L19 7',
  warn: 'M12 6v8M12 18v.1',
  bad: 'M7 7l10 10M17 7L7 17',
};

function build(element, classes, [first, ...rest]) {
  const hasAttributes = first?.constructor === Object;
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(hasAttributes ? first : {})) {
    if (name.startsWith('on')) {
      element.addEventListener(name.slice(2), value);
    } else if (name === 'style') {
      Object.assign(element.style, value);
    } else if (value !== false && value != null) {
      element.setAttribute(name, value === true ? '' : value);
    }
  }
  element.append(...nodes(hasAttributes ? rest : [first, ...rest]));
  return element;
}

const nodes = children => children.flat(Infinity).filter(child => child != null && child !== false && child !== '');

/** h('a.button', {href}, 'text'); the attributes are optional. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  return build(document.createElement(tag), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  return build(document.createElementNS('http://www.w3.org/2000/svg', tag), classes, rest);
}

export const icon = name => svg('svg.icon', {viewBox: '0 0 24 24', 'aria-hidden': 'true'}, svg('path', {d: ICONS[name]}));

/** Replaces only the children that differ, which preserves selections, focus and scrolling. */
export function update(parent, ...children) {
  const wanted = nodes(children);
  wanted.forEach((child, i) => {
    const old = parent.children[i];
    if (!old) {
      parent.append(child);
    } else if (!old.isEqualNode(child)) {
      old.replaceWith(child);
    }
  });
  [...parent.children].slice(wanted.length).forEach(child => child.remove());
}

export const card = (title, ...children) => h('section.card', h('h2', title), children);

export const meter = (share, kind = 'accent') =>
  h('div.meter', {role: 'progressbar', 'aria-valuenow': Math.round(100 * share)},
    h(`div.${kind}`, {style: {width: `${100 * Math.min(1, Math.max(0, share))}%`}}));

export const problem = sentence => h('p.problem', {role: 'alert'}, sentence);

export const facts = pairs => h('dl.facts', pairs.filter(Boolean).map(([name, value]) => h('div', h('dt', name), h('dd', value))));

/** Each heading is optional CSS classes followed by the text, as in '.number Size'. */
export function table(headings, body) {
  const cells = headings.map(heading => {
    const [, classes, text] = heading.match(/^(\.\S+)? ?(.*)$/);
    return h(`th${classes ?? ''}`, text);
  });
  return h('div.scroll', h('table', h('thead', h('tr', cells)), body));
}

export function notify(sentence, kind = 'good') {
  const notice = h(`div.notice.${kind}`, sentence);
  document.getElementById('notices').append(notice);
  setTimeout(() => notice.remove(), kind === 'good' ? 4000 : 10000);
}

/** Resolves to whether an action succeeded. Enter runs the first; a failure is shown and keeps the dialog open. */
export function dialog(title, body, actions) {
  const error = h('div');
  const buttons = actions.map(({label, kind = 'primary'}) => h(`button.${kind}`, label));
  let succeeded = false;
  async function submit(event) {
    event.preventDefault();
    buttons.forEach(button => button.disabled = true);
    try {
      await actions[Math.max(0, buttons.indexOf(event.submitter))].run();
      succeeded = true;
      box.close();
    } catch (failure) {
      update(error, problem(failure.message));
      buttons.forEach(button => button.disabled = false);
    }
  }
  const box = h('dialog', h('form', {onsubmit: submit}, h('h2', title), body, error,
    h('div.choices', buttons, h('button', {type: 'button', onclick: () => box.close()}, 'Cancel'))));
  document.body.append(box);
  box.showModal();
  return new Promise(resolve => box.addEventListener('close', () => {
    box.remove();
    resolve(succeeded);
  }));
}

/** Runs a step every two seconds while the tab is visible, until the signal fires or the step returns true. */
export async function poll(signal, step) {
  for (let first = true; !signal.aborted; first = false) {
    if ((first || !document.hidden) && await step()) {
      return;
    }
    await new Promise(resolve => setTimeout(resolve, 2000));
  }
}
